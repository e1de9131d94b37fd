name: toldonce check
description: Check a pull request or a push against the rules in the repository's .toldonce folder.
branding:
  icon: check-circle
  color: purple

inputs:
  base:
    description: >-
      The branch or commit that the range starts from. By default the pull request's target, the merge queue's base,
      the commit before the push, or else the default branch.
    default: ""
  allow:
    description: Rules whose breaches pass, with commas between them. A pull request's label `allow:NAME` does the same.
    default: ""

# No expression stands in a script. Each goes through the environment, so that it stays text.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    # -P keeps the checked repository's files off Python's path.
    - name: Install toldonce
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -P -m pip install --quiet --no-compile --disable-pip-version-check \
          --target "$RUNNER_TEMP/toldonce" "$GITHUB_ACTION_PATH"

    - name: Check the rules
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        BASE: ${{ inputs.base }}
        ALLOW: ${{ inputs.allow }}
        LABELS: ${{ join(github.event.pull_request.labels.*.name, ',') }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        if [[ -n $BASE ]]; then
          base=$BASE
        elif [[ -n $GITHUB_BASE_REF ]]; then
          base=origin/$GITHUB_BASE_REF
        elif git cat-file -e "$BEFORE^{commit}" 2>/dev/null; then
          base=$BEFORE
        elif [[ $(git rev-parse --is-shallow-repository) == true ]]; then
          base=${BEFORE:-HEAD~1}  # the default branch may be HEAD itself, and an empty range would pass
        else
          base=origin/$DEFAULT_BRANCH
        fi
        options=("--base=$base")
        set -f
        IFS=$',\n'
        for name in $ALLOW; do options+=("--allow=$name"); done
        for label in $LABELS; do
          if [[ $label == allow:* ]]; then options+=("--allow=${label#allow:}"); fi
        done
        PYTHONPATH="$RUNNER_TEMP/toldonce" "$PYTHON" -P -m toldonce check "${options[@]}"
