"""The parts of `test_machine.py`.

`world` holds one task and all that is around it. `runs`, `people` and `polls` drive it, and call the lifecycle as
`stages/`, `operations/` and `loops/` do. `work` is the stages' own part. `model` remembers what happened, and
`invariants` checks the task against that.
"""
