name: write-docs
description: Draft a page, check its facts, and edit it, each with bounded rework.
$schema: workflow.schema.json
version: 1.0.0
flow:
  - 'outline --> draft'
  - 'draft --> fact-check'
  - 'fact-check -->|wrong| draft'
  - 'fact-check --> edit'
  - 'edit -->|restructure| outline'
  - 'edit --> sign-off'
inventory:
  - id: outline
    type: main
    goal: Outlines the page
  - id: draft
    type: main
    goal: Writes the page
  - id: fact-check
    type: main
    goal: Runs each example and checks each claim
  - id: edit
    type: main
    goal: Edits for clarity
  - id: sign-off
    type: main
    goal: Asks the owner to accept the page
constraints:
  - 'loop bound: fact-check -->|wrong| draft at most 3 rounds'
  - 'loop bound: edit -->|restructure| outline at most 1 round'
phases:
  - id: outline
    type: main
    dependsOn: []
    operations: [read]
    task: |
      Outline the page from the code and its tests.

      Output contract: outline.

  - id: draft
    type: main
    dependsOn: [outline]
    operations: [read, write]
    channels: [node:fact-check]
    task: |
      Write the page. Correct whatever the fact check found.

      Output contract: path.

  - id: fact-check
    type: main
    dependsOn: [draft]
    operations: [read, run]
    task: |
      Run each example and check each claim. Report the condition 'wrong' if one is false.

      Output contract: errors.

  - id: edit
    type: main
    dependsOn: [fact-check]
    operations: [read, write]
    task: |
      Edit for clarity. Report the condition 'restructure' if the outline itself is at fault.

      Output contract: path.

  - id: sign-off
    type: main
    dependsOn: [edit]
    operations: []
    task: |
      Interview: show the page, and ask whether to publish it.
