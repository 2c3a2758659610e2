mod answers;
mod exchanges;

use tasan_push::{Provider, Push};

fn token(number: usize) -> String {
    crate::token(Provider::Expo, number)
}

fn pushes(count: usize) -> Vec<Push> {
    crate::pushes(Provider::Expo, count)
}
