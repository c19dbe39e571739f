"""What a run costs beside its arithmetic: on a tiny model, and when it is asynchronous."""
