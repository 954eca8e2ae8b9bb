"""What a model predicts. Each kind of outcome is one folder, which implements `Outcome`."""
