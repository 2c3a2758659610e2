// A broadcast in words.
/** @import { Broadcast, Label } from "../../types.js" */

/** @type {Record<Broadcast["state"], Label>} */
export const BROADCAST_STATES = {
  scheduled: { label: "Scheduled", tone: "wait" },
  sending: { label: "Sending", tone: "warn" },
  finished: { label: "Finished", tone: "good" },
  cancelled: { label: "Cancelled", tone: "quiet" },
};

export const describeAudience = (/** @type {Broadcast["audience"]} */ { tag }) => (tag ? `Tag ${tag}` : "Everyone");

export const broadcastName = (/** @type {Broadcast} */ { title, body, template }) =>
  title || body || `Template ${template}`;
