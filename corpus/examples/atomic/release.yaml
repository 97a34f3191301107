name: release
description: Ship a change, test it, and deploy it once a person approves.
$schema: workflow.schema.json
version: 1.0.0
flow:
  - 'change --> test'
  - 'test -->|fail| change'
  - 'test -->|pass| approve'
  - 'approve -->|revise| change'
  - 'approve --> deploy'
inventory:
  - id: change
    type: main
    goal: Launches ship-change
  - id: test
    type: main
    goal: Runs the whole test suite THEN reports pass or fail
  - id: approve
    type: main
    goal: Asks the release owner whether to deploy
  - id: deploy
    type: main
    goal: Deploys the approved build
constraints:
  - 'loop bound: test -->|fail| change at most 2 rounds'
phases:
  - id: change
    type: main
    dependsOn: []
    template: router
    template_args:
      paths: [ship-change]

  - id: test
    type: main
    dependsOn: [change]
    operations: [run, verify]
    task: |
      Run the whole test suite. Report the condition (pass | fail): 'fail' for
      a broken test while the loop bound allows it, else 'pass'.

      Output contract: failures.

  - id: approve
    type: main
    dependsOn: [test]
    operations: []
    channels: [node:change]
    task: |
      Show the change and any failures.

      Interview: may this be deployed? If the owner wants changes, report the
      condition 'revise'.
      direct end: abandon the release.

  - id: deploy
    type: main
    dependsOn: [approve]
    operations: [run]
    task: |
      Deploy the approved build, and check that it answers.

      Output contract: url.
