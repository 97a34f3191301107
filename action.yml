name: graphlint
description: Lint AI-agent workflow graphs, and prove how long a run can take.
inputs:
  paths:
    description: Files and folders to check, one to a line.
    default: .
  args:
    description: Further options for 'graphlint check', such as '--max-steps 50'.
    default: ''
  sarif-file:
    description: Also write the findings to this file, as SARIF.
    default: ''
  python-version:
    description: The Python that runs graphlint. The job's own Python is left as it is.
    default: '3.15'
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - name: Install graphlint
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/graphlint"
        "$RUNNER_TEMP"/graphlint/[bS]*/pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Check graphs
      shell: bash
      # Inputs go through the environment, so that none is ever read as shell code.
      env:
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        paths=()
        while IFS= read -r path; do [ -z "$path" ] || paths+=("$path"); done <<< "$PATHS"
        read -r -d '' -a args <<< "$ARGS" || true
        check() { "$RUNNER_TEMP"/graphlint/[bS]*/graphlint check "${args[@]}" --format "$1" -- "${paths[@]}"; }
        [ -z "$SARIF_FILE" ] || check sarif > "$SARIF_FILE" || true
        check github
