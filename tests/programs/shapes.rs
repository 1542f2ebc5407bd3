//! Data in Rust's containers and wrappers. See tests/workloads/naming.py for the marks.
// nothing else: in this file
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

#[derive(Default)]
struct Stats {
    requests: AtomicU64,
    bytes_out: AtomicU64,
}

#[derive(Default)]
struct Other {
    unused: AtomicU64, // never: unused
    spare: AtomicU64,  // never: spare
}

struct Server {
    per_core: Vec<AtomicU64>,
}

static TOTALS: Stats = Stats { requests: AtomicU64::new(0), bytes_out: AtomicU64::new(0) };
static GUARDED: Mutex<(u8, AtomicU64)> = Mutex::new((0, AtomicU64::new(0)));

#[inline(never)]
fn busy(step: impl Fn() -> u64) {
    let end = Instant::now() + Duration::from_millis(60);
    while Instant::now() < end {
        for _ in 0..20000 {
            step();
        }
    }
}

impl Server {
    #[inline(never)]
    fn count(&self, core: usize) -> u64 {
        self.per_core[core].fetch_add(1, SeqCst) // somewhere: self.per_core[*] | server.per_core[*]
    }
}

fn main() {
    let two = std::env::args().count() + 1;
    if two > 9 {
        let mut others = Vec::new();
        others.push(Other::default());
        busy(|| others[0].unused.fetch_add(1, SeqCst) + others[0].spare.load(SeqCst));
    }
    let counters: Vec<AtomicU64> = (0..4).map(|_| AtomicU64::new(0)).collect();
    let stats = Arc::new(Stats::default());
    let boxed = Box::new(Stats::default());
    let shards: Arc<Vec<RwLock<Stats>>> = Arc::new((0..4).map(|_| Default::default()).collect());
    let mut pushed = Vec::new();
    for _ in 0..4 * two {
        pushed.push(Stats::default());
    }
    let server = Server { per_core: (0..4).map(|_| AtomicU64::new(0)).collect() };
    let (shard, guarded) = (shards[two].read().unwrap(), GUARDED.lock().unwrap());

    busy(|| TOTALS.bytes_out.fetch_add(1, SeqCst)); // somewhere: shapes::TOTALS.bytes_out
    busy(|| guarded.1.fetch_add(2, SeqCst)); // somewhere: shapes::GUARDED.1
    busy(|| counters[two].fetch_add(3, SeqCst)); // somewhere: counters[*]
    busy(|| stats.bytes_out.fetch_add(4, SeqCst)); // somewhere: Stats.bytes_out
    busy(|| boxed.requests.fetch_add(5, SeqCst)); // somewhere: Stats.requests | boxed.requests
    busy(|| shard.bytes_out.fetch_add(6, SeqCst)); // somewhere: shards[*].bytes_out | shard.bytes_out
    busy(|| pushed[two].requests.fetch_add(7, SeqCst)); // somewhere: pushed[*].requests
    busy(|| server.count(two));
    busy(|| Arc::strong_count(&stats.clone()) as u64); // somewhere: reference count of Stats
    std::thread::sleep(Duration::from_millis(200));
}
