//! Reading what version 0.1 wrote in another shape.

use serde::{Deserialize, Deserializer};

use crate::domain::Lane;

/// It had two queues, and a flag for the urgent one.
pub fn lane_or_urgent_flag<'de, D: Deserializer<'de>>(reader: D) -> Result<Lane, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Lane(Lane),
        IsUrgent(bool),
    }
    Ok(match Written::deserialize(reader)? {
        Written::Lane(lane) => lane,
        Written::IsUrgent(true) => Lane::Urgent,
        Written::IsUrgent(false) => Lane::Normal,
    })
}
