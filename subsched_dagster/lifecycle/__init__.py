"""A task, its stages, and every way in which it moves. Pure: no clock, store, network or model.

Read it in this order:

- `stages`: the table of stages. `itinerary` picks those that one task goes through.
- `task`: what is stored of a task. `holds`: why it may have to wait, and how each wait ends.
- `moves`: a transition is a function that takes a task and returns a `Move`. They are grouped by their cause:
  `passes` (a run takes the task or lets it go), `working` (an agent's work and the gate), `reviewing` (plans and
  reviews), `competing`, `recovery` (failures), `following` (news from the forge) and `steering` (a person's commands).

The rest are records that a task holds: `spec`, `claim`, `outcome`, `contest` and `pull_request`. `stacks` finds the
pull requests that it builds on, and `status` lists the names that users see.
"""
