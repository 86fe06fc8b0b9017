package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const maxBatch = 100

type handler func(*task, *sarama.ConsumerMessage)

// The sole member of a group with the topics <group>-table and, if it has a handler for it, <group>-loop.
type processor struct {
	group, input    string
	onInput, onLoop handler
	client          sarama.Client
	producer        sarama.SyncProducer
	tasks           []*task
	claimed         chan struct{}
}

// One partition number of the input, the loop and the table.
type task struct {
	sync.Mutex
	group  string
	table  *shard
	unsent []*sarama.ProducerMessage
}

func (t *task) set(key string, value int64) {
	t.table.values.Store(key, value)
	t.unsent = append(t.unsent, message(t.group+"-table", key, encode(value)))
}

func (t *task) delete(key string) {
	t.table.values.Delete(key)
	t.unsent = append(t.unsent, message(t.group+"-table", key, nil))
}

func (t *task) loopback(key string, value int64) {
	t.unsent = append(t.unsent, message(t.group+"-loop", key, encode(value)))
}

func (p *processor) run(client sarama.Client, running context.Context, stop func()) {
	p.client, p.producer = client, must(sarama.NewSyncProducerFromClient(client))
	p.tasks = make([]*task, len(must(client.Partitions(p.input))))
	p.createTopic(p.group+"-table", map[string]*string{"cleanup.policy": new("compact")})
	topics := []string{p.input}
	if p.onLoop != nil {
		topics = append(topics, p.group+"-loop")
		p.createTopic(p.group+"-loop", map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("3600000")})
	}
	// A new group starts at the newest offsets, so it is ready only when it has looked those up.
	p.claimed = make(chan struct{}, len(topics)*len(p.tasks))
	go func() {
		for range cap(p.claimed) {
			<-p.claimed
		}
		serve(func(any) any { return nil })
		stop()
	}()
	member := must(sarama.NewConsumerGroupFromClient(p.group, connect()))
	check(member.Consume(running, topics, p))
	if running.Err() == nil {
		check(errors.New("the group was rebalanced, so something has disturbed it"))
	}
	check(member.Close())
}

func (p *processor) createTopic(topic string, settings map[string]*string) {
	detail := &sarama.TopicDetail{NumPartitions: int32(len(p.tasks)), ReplicationFactor: 1, ConfigEntries: settings}
	err := must(sarama.NewClusterAdminFromClient(p.client)).CreateTopic(topic, detail, false)
	if !errors.Is(err, sarama.ErrTopicAlreadyExists) {
		check(err)
	}
	for partition := range int32(len(p.tasks)) {
		for !p.hasLeader(topic, partition) {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func (p *processor) hasLeader(topic string, partition int32) bool {
	_, err := p.client.GetOffset(topic, partition, sarama.OffsetNewest)
	return err == nil
}

func (p *processor) Setup(sarama.ConsumerGroupSession) error {
	for partition := range p.tasks {
		table, reader := restore(p.client, p.group+"-table", int32(partition))
		reader.AsyncClose()
		p.tasks[partition] = &task{group: p.group, table: table}
	}
	return nil
}

func (p *processor) Cleanup(sarama.ConsumerGroupSession) error { return nil }

// At least once: an offset is marked when the broker has the record's writes, and sarama commits it a little later.
func (p *processor) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	p.claimed <- struct{}{}
	t, handle := p.tasks[claim.Partition()], p.onLoop
	if claim.Topic() == p.input {
		handle = p.onInput
	}
	for record := range claim.Messages() {
		if session.Context().Err() != nil {
			break
		}
		t.Lock()
		handle(t, record)
		for range min(len(claim.Messages()), maxBatch) {
			record = <-claim.Messages()
			handle(t, record)
		}
		check(p.producer.SendMessages(t.unsent))
		t.unsent = nil
		t.Unlock()
		session.MarkMessage(record, "")
	}
	return nil
}
