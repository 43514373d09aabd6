"""Works out the order of tasks from their dependencies and their files, with no input or output of its own.

Start with `plan.make_plan`. The `issue_*` modules read dependencies and files from an issue's text, and `commands`,
`scripts` and `strace` find the files that a shell task uses.
"""
