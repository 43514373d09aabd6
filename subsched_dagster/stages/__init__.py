"""One plain function a stage, and the runner that claims a task for it."""
