// False sharing: each goroutine locks a shard of its own, and checks the cache's pointer for nil.
package main

import "sync"

type shard struct {
	mu   sync.Mutex
	_    [twinPadding]byte
	hits int64
	_    [twinPadding]byte
}

type cache struct {
	_      [twinPadding]byte
	shards [16]shard
}

//go:noinline
func (c *cache) hit(key int) {
	s := &c.shards[key]
	s.mu.Lock()
	s.hits++
	s.mu.Unlock()
}

func main() {
	c := &cache{}
	run(func(id int) {
		for i := 0; i < batch; i++ {
			c.hit(id)
		}
	})
}
