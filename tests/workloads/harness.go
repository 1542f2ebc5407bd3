// Runs a workload's workers for a fixed wall time. It takes the arguments of harness.h, and pins
// nothing. The build adds a file with the constant twinPadding, which is 0 but in the fixed twin.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

const batch = 20000

func threads() int {
	count, _ := strconv.Atoi(os.Args[2])
	return count
}

// Calls work with its own number on each goroutine. A call does one batch of steps.
func run(work func(id int)) {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	end := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	ops := make([]interface{}, threads())
	var group sync.WaitGroup
	for id := range ops {
		group.Add(1)
		go func(id int) {
			defer group.Done()
			done := 0
			for ; time.Now().Before(end); done += batch {
				work(id)
			}
			ops[id] = done
		}(id)
	}
	group.Wait()
	fmt.Print("ops ")
	fmt.Println(ops...)
}
