name: kdbcheck diff
description: Fail a change that breaks MIOpen's cached kernels. Needs no GPU, ROCm or build.

inputs:
  source:
    description: The checkout of MIOpen, or of a monorepo with projects/miopen.
    default: .
  base:
    description: >-
      The branch or commit whose merge base with HEAD is the old version. By default, the target of
      the pull request or merge queue, or what the branch held before the push.
    default: ""
  kdb:
    description: KDBs that ship, or folders of them, one on each line.
    default: ""
  accept:
    description: A TOML list of known findings.
    default: ""
  strict:
    description: Make warnings errors.
    default: "false"
  allow-undecided:
    description: Pass when a change could not be decided.
    default: "false"
  sarif-file:
    description: Also write the findings to this file, as SARIF.
    default: ""

outputs:
  exit-status:
    description: 0 nothing breaks, 1 a breaking change, 2 bad input, 3 a change is undecided.
    value: ${{ steps.diff.outputs.exit-status }}

runs:
  using: composite
  steps:
    - name: Install Python
      id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.14"
        update-environment: false # The job's other steps keep their own Python.

    - name: Install kdbcheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/kdbcheck"
        "$RUNNER_TEMP/kdbcheck/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Compare
      id: diff
      shell: bash
      # Values reach the shell only as variables, so that none can be read as a command.
      env:
        SOURCE: ${{ inputs.source }}
        BASE: ${{ inputs.base }}
        KDBS: ${{ inputs.kdb }}
        ACCEPT: ${{ inputs.accept }}
        STRICT: ${{ inputs.strict }}
        ALLOW_UNDECIDED: ${{ inputs.allow-undecided }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: PATH="$RUNNER_TEMP/kdbcheck/bin:$PATH" bash "$GITHUB_ACTION_PATH/scripts/github_action.sh"
