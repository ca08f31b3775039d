"""The short form of the proof. benchmarks/kafka_faults.py runs the long one."""

from tests.broker.faults import FAULTS, PARTITIONS, Proof


def test_output_equals_replay_through_every_kind_of_fault(either):
    happened = Proof(either, records=9000, faults=FAULTS, seed=1).run()
    assert happened["restores"] > PARTITIONS


def test_each_label_of_a_labels_topic_is_learnt_once_and_a_run_that_shares_can_be_repeated(site):
    Proof(site, records=4000, faults=("kill", "pause"), seed=2, labels_topic=True, share=True).run()
