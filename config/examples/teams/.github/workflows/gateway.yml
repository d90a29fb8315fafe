# For a repository that has gateway.yaml at its root. Set two of its variables: TIDEGATE_REPOSITORY, the
# OWNER/NAME that holds Tidegate's source, and TIDEGATE_COMMIT, the commit that your gateways run.
name: Gateway config

on:
  pull_request:
  # Only a package that was cached on the base branch serves every pull request.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-latest
    # Tidegate's scripts install their packages on Debian.
    container: debian:12
    steps:
      - name: Prepare
        env:
          SOURCE: ${{ vars.TIDEGATE_REPOSITORY }}
          COMMIT: ${{ vars.TIDEGATE_COMMIT }}
        run: |
          : "${SOURCE:?set the variable TIDEGATE_REPOSITORY}" "${COMMIT:?set the variable TIDEGATE_COMMIT}"
          apt-get update -q
          apt-get install -q -y git ca-certificates dpkg-dev file

      # At the root, so that annotations name the files as the repository does.
      - uses: actions/checkout@v4
      - if: github.event_name == 'pull_request'
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: .base

      - id: package
        uses: actions/cache@v4
        with:
          key: tidegate-debian-12-${{ vars.TIDEGATE_COMMIT }}
          path: .tidegate/build/tidegate_*.deb
      - if: steps.package.outputs.cache-hit != 'true'
        uses: actions/checkout@v4
        with:
          repository: ${{ vars.TIDEGATE_REPOSITORY }}
          ref: ${{ vars.TIDEGATE_COMMIT }}
          path: .tidegate
      - name: Build the package
        if: steps.package.outputs.cache-hit != 'true'
        working-directory: .tidegate
        run: scripts/build && cpack --config build/CPackConfig.cmake
      - name: Install the package
        run: apt-get install -q -y ./.tidegate/build/tidegate_*.deb

      - name: Check
        run: tidegate check -c gateway.yaml --pedantic --no-secrets --format github
      - name: Test
        run: tidegate test -c gateway.yaml --no-secrets --format github --junit tests.xml
      - name: Compare with the base branch
        if: github.event_name == 'pull_request'
        run: tidegate diff .base/gateway.yaml gateway.yaml --no-secrets --fail-on auth

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gateway-tests
          path: tests.xml
          if-no-files-found: ignore
