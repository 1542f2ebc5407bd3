//! False sharing: each thread locks a shard of its own, and the shards are neighbours in a Vec.
mod harness;

use std::sync::Mutex;

#[derive(Default)]
#[cfg_attr(padded, repr(align(128)))]
struct Shard {
    hits: u32,
}

fn main() {
    // The spare shards keep other heap blocks off the lines in use.
    const SPARE: usize = 16;
    let shards: Vec<Mutex<Shard>> = (0..2 * SPARE + harness::threads())
        .map(|_| Mutex::default())
        .collect();
    harness::run(|id| {
        let mut shard = shards[SPARE + id].lock().unwrap();
        shard.hits = shard.hits.wrapping_add(1);
    });
}
