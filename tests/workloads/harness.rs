//! Runs a workload's workers for a fixed wall time. It takes the arguments of harness.h, and pins
//! nothing. `--cfg padded` builds the fixed twin.
use std::time::{Duration, Instant};

pub fn threads() -> usize {
    std::env::args().nth(2).map_or(2, |word| word.parse().unwrap())
}

/// Calls `step` with its own number on each thread, and prints how often each did.
pub fn run(step: impl Fn(usize) + Sync) {
    const BATCH: u64 = 20000;
    let seconds = std::env::args().nth(1).map_or(0.5, |word| word.parse().unwrap());
    let end = Instant::now() + Duration::from_secs_f64(seconds);
    let step = &step;
    let work = move |id| {
        let mut ops = 0;
        while Instant::now() < end {
            for _ in 0..BATCH {
                step(id);
            }
            ops += BATCH;
        }
        ops.to_string()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads()).map(|id| scope.spawn(move || work(id))).collect();
        let ops: Vec<_> = workers.into_iter().map(|worker| worker.join().unwrap()).collect();
        println!("ops {}", ops.join(" "));
    });
}
