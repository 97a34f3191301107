workflow:
  name: fix-bug
  description: Fix a reported bug, with up to three attempts, and ask before opening a pull request.
  entry_point: triage
  input:
    report:
      type: string
      description: The bug report.
  limits:
    max_iterations: 12

agents:
  - name: triage
    prompt: "Decide whether this report describes a bug: {{ workflow.input.report }}"
    output:
      kind: {type: string, enum: [bug, question]}
      summary: {type: string}
    routes:
      - to: fix
        when: "{{ output.kind == 'bug' }}"
      - to: $end
        when: "{{ output.kind == 'question' }}"

  - name: fix
    prompt: |
      Fix this bug: {{ triage.output.summary }}
      {% if tests is defined %}
      Your last attempt failed these tests:
      {{ tests.output.stdout }}
      {% endif %}
    output:
      change: {type: string}
    routes:
      - to: tests

  - name: tests
    type: script
    command: pytest
    args: [-q]
    routes:
      - to: approve
        when: exit_code == 0
      - to: fix
        when: "{{ context.history.count('fix') < 3 }}"
      - to: give_up

  - name: approve
    type: human_gate
    prompt: "Open a pull request for this change? {{ fix.output.change }}"
    options:
      - {label: Open it, value: open, route: open_pull_request}
      - {label: Drop the change, value: drop, route: $end}

  - name: open_pull_request
    type: script
    command: gh
    args: [pr, create, --title, "{{ triage.output.summary }}", --body, "{{ fix.output.change }}"]

  - name: give_up
    type: terminate
    status: failed
    reason: The tests still fail after three attempts.

output:
  summary: "{{ triage.output.summary }}"
  change: "{{ fix.output.change if fix is defined else '' }}"
