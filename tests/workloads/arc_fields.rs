//! False sharing: threads count in different fields of one struct behind an Arc.
mod harness;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;

#[cfg_attr(padded, repr(align(128)))]
struct Counter(AtomicU64);

struct Traffic {
    received: Counter,
    sent: Counter,
}

impl Traffic {
    fn new() -> Self {
        let sent = Counter(AtomicU64::new(0));
        Self {
            received: Counter(AtomicU64::new(0)),
            sent,
        }
    }
}

fn main() {
    let traffic = Arc::new(Traffic::new());
    harness::run(|id| {
        if id % 2 == 0 {
            traffic.received.0.fetch_add(1, Relaxed);
        } else {
            traffic.sent.0.fetch_add(2, Relaxed);
        }
    });
}
