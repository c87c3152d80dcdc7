"""`make bench`: the agent beside its peers, on one broker and one workload."""
