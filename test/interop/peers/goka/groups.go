package main

import (
	"sync/atomic"

	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"
)

// A click adds 1 at its key and, through the loop, a million at the key that it names. An empty click deletes its key.
func counter(name, input string, stopAfter int64, stop func()) *goka.GroupGraph {
	add := func(ctx goka.Context, amount any) {
		count, _ := ctx.Value().(int64)
		ctx.SetValue(count + amount.(int64))
	}
	var clicks atomic.Int64
	click := func(ctx goka.Context, target any) {
		if target == "" {
			ctx.Delete()
		} else {
			add(ctx, int64(1))
			ctx.Loopback(target.(string), int64(1_000_000))
		}
		if clicks.Add(1) == stopAfter {
			stop()
		}
	}
	return goka.DefineGroup(goka.Group(name),
		goka.Input(goka.Stream(input), new(codec.String), click),
		goka.Loop(new(codec.Int64), add),
		goka.Persist(new(codec.Int64)),
	)
}

// Keeps what the joined table holds at each input's key, or -1.
func joiner(name, input, table string) *goka.GroupGraph {
	answer := func(ctx goka.Context, _ any) {
		count, found := ctx.Join(goka.Table(table)).(int64)
		if !found {
			count = -1
		}
		ctx.SetValue(count)
	}
	return goka.DefineGroup(goka.Group(name),
		goka.Input(goka.Stream(input), new(codec.String), answer),
		goka.Join(goka.Table(table), new(codec.Int64)),
		goka.Persist(new(codec.Int64)),
	)
}
