# Copy this to .github/workflows/. The runner needs tuneyard on its PATH and a route to the
# coordinator, but no GPU. The secret TUNEYARD_KEY has the text of a key with the submit role.
# To accept regressions in winners that other keys have tuned, it needs the admin role.
name: Nightly sweep

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Make regressions the new baseline
        type: boolean

permissions:
  contents: read

concurrency: nightly-sweep

jobs:
  sweep:
    runs-on: self-hosted
    timeout-minutes: 360
    env:
      TUNEYARD_COORDINATOR: ${{ vars.TUNEYARD_COORDINATOR }}
      TUNEYARD_COORDINATOR_KEY: ${{ vars.TUNEYARD_COORDINATOR_KEY }}
      TUNEYARD_OWNER: nightly
    steps:
      - uses: actions/checkout@v4
      - name: Sweep
        shell: bash
        env:
          KEY: ${{ secrets.TUNEYARD_KEY }}
          ACCEPT: ${{ inputs.accept && '--accept' || '' }}
        run: |
          (umask 077 && printf '%s\n' "$KEY" >"$RUNNER_TEMP/nightly.key")
          tuneyard sweep nightly.toml --key "$RUNNER_TEMP/nightly.key" --out reports \
            --priority=-1 --fresh 20h --wait-for-worker 30m ${ACCEPT:+"$ACCEPT"} >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: sweep-reports
          path: reports
