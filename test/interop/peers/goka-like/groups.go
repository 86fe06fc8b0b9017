package main

import (
	"sync/atomic"

	"github.com/IBM/sarama"
)

// A click adds 1 at its key and, through the loop, a million at the key that it names. An empty click deletes its key.
func counter(name, input string, stopAfter int64, stop func()) *processor {
	add := func(t *task, key string, amount int64) {
		count, _ := t.table.get(key)
		t.set(key, count+amount)
	}
	var clicks atomic.Int64
	click := func(t *task, record *sarama.ConsumerMessage) {
		if key, target := string(record.Key), string(record.Value); target == "" {
			t.delete(key)
		} else {
			add(t, key, 1)
			t.loopback(target, 1_000_000)
		}
		if clicks.Add(1) == stopAfter {
			stop()
		}
	}
	looped := func(t *task, record *sarama.ConsumerMessage) { add(t, string(record.Key), decode(record.Value)) }
	return &processor{group: name, input: input, onInput: click, onLoop: looped}
}

// Keeps what the joined table's partition of the same number holds at each input's key, or -1.
func joiner(name, input string, joined []*shard) *processor {
	answer := func(t *task, record *sarama.ConsumerMessage) {
		count, found := joined[record.Partition].get(string(record.Key))
		if !found {
			count = -1
		}
		t.set(string(record.Key), count)
	}
	return &processor{group: name, input: input, onInput: answer}
}
