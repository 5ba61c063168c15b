#!/usr/bin/env bash
# Unpacks Debian 12's arm64 build of the Arm Compute Library here, and builds the agent with it.
set -euo pipefail
cd "$(dirname "$0")"

if ! command -v aarch64-linux-gnu-g++ >/dev/null || ! command -v qemu-aarch64 >/dev/null; then
    echo "First run: sudo apt-get install g++-aarch64-linux-gnu qemu-user" >&2
    exit 3
fi

if [ ! -d build/usr ]; then
    # apt gets package lists of its own, so this needs no root and changes nothing outside build/.
    mkdir -p build/lists/partial
    arm64=(-oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::Cache="$PWD/build")
    arm64+=(-oDir::State::Lists="$PWD/build/lists" -oAPT::Sandbox::User="$(id -un)")
    apt-get -qq "${arm64[@]}" update
    (cd build && apt-get -qq "${arm64[@]}" download libarm-compute-dev libarm-compute20)
    for package in build/*.deb; do dpkg -x "$package" build; done
fi

# A starter comes with padcheck_agent.h.
rm -rf build/starter
padcheck new pad build/starter/unused.py --kind agent >/dev/null
libraries=usr/lib/aarch64-linux-gnu
aarch64-linux-gnu-g++ -std=c++14 -O1 agent.cpp -o build/agent -Ibuild/starter \
    -isystem build/usr/include/aarch64-linux-gnu \
    -L"build/$libraries" -Wl,-rpath,"\$ORIGIN/$libraries" -larm_compute -larm_compute_core
echo "next: padcheck run --target $PWD/targets.py"
