// Globals, slices and heap objects in Go. See tests/workloads/naming.py for the marks.
// nothing else: in this file
package main

import (
	"os"
	"sync"
	"sync/atomic"
	"time"
)

type stats struct {
	requests int64
	errors   atomic.Int64
}

type shard struct {
	mu   sync.Mutex
	hits int64
}

type cache struct {
	name   string
	shards [8]shard
	totals []stats
}

var global stats
var sink interface{}

func busy(step func()) {
	for end := time.Now().Add(60 * time.Millisecond); time.Now().Before(end); {
		for i := 0; i < 20000; i++ {
			step()
		}
	}
}

//go:noinline
func (s *stats) fail() {
	s.errors.Add(1) // somewhere: s.errors
}

//go:noinline
func (c *cache) hit(key int) {
	c.shards[key].mu.Lock()   // somewhere: c.shards[*].mu
	c.shards[key].mu.Unlock() // somewhere: c.shards[*].mu
}

//go:noinline
func (c *cache) count(key int) {
	atomic.AddInt64(&c.totals[key].requests, 1) // somewhere: c.totals[*].requests
}

//go:noinline
func count(counters []int64, i int) {
	atomic.AddInt64(&counters[i], 1) // somewhere: counters[*]
}

func captured(i int) func() {
	partial := make([]int64, 4)
	return func() {
		for turn := 0; turn < 4; turn++ {
			atomic.AddInt64(&partial[i], 1) // somewhere: partial[*]
		}
	}
}

func main() {
	two := len(os.Args) + 1
	one, c, counters := &stats{}, &cache{totals: make([]stats, 4)}, make([]int64, 4)
	sink = []interface{}{one, c, counters}
	busy(func() { global.errors.Add(1) }) // somewhere: main.global.errors
	busy(one.fail)
	busy(captured(two))
	busy(func() { c.hit(two) })
	busy(func() { c.hit(two) })
	busy(func() { c.count(two) })
	busy(func() { count(counters, two) })
}
