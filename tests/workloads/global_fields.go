// False sharing: goroutines count in different fields of one global struct.
package main

import "sync/atomic"

type traffic struct {
	received int64
	_        [twinPadding]byte
	sent     int64
}

// An array starts on a boundary of 32 bytes, so the first two fields lie on one line.
var links [8]traffic

func main() {
	run(func(id int) {
		for i := 0; i < batch; i++ {
			if id%2 == 0 {
				atomic.AddInt64(&links[id/2].received, 1)
			} else {
				atomic.AddInt64(&links[id/2].sent, 1)
			}
		}
	})
}
