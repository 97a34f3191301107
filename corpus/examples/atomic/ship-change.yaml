name: ship-change
description: Plan a change, build it, and review it with bounded rework.
$schema: workflow.schema.json
version: 1.0.0
flow:
  - 'plan --> build'
  - 'build --> review'
  - 'review -->|fail| build'
  - 'review -->|pass| finish'
inventory:
  - id: plan
    type: main
    goal: Plans the change
  - id: build
    type: main
    goal: Builds the change, or mends what the review found
  - id: review
    type: main
    goal: Reviews the change THEN reports pass or fail
  - id: finish
    type: main
    goal: Sums up the change and any findings that remain
constraints:
  # Two rounds are two re-entries, so `build` runs up to three times.
  - 'loop bound: review -->|fail| build at most 2 rounds'
phases:
  - id: plan
    type: main
    dependsOn: []
    operations: [read]
    task: |
      Read the request and the code that it touches, and plan the change.

      Output contract: plan.

  - id: build
    type: main
    dependsOn: [plan]
    operations: [read, write, run]
    channels: [node:review]
    task: |
      Make the change as planned. After a review, mend its findings first.

      Output contract: changed_files.

  - id: review
    type: main
    dependsOn: [build]
    operations: [read, review]
    task: |
      Review the change against the plan. Report the condition (pass | fail):
      'fail' for a blocking finding while the loop bound allows it, else 'pass'.

      Output contract: findings.

  - id: finish
    type: main
    dependsOn: [review]
    operations: [read]
    task: |
      Sum up the change, and list any findings that remain.

      Output contract: summary.
