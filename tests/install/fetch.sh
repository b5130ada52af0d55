#!/bin/sh
# Builds the library inside an outside project, from a git repository that is made here of the source tree.
# shellcheck source=/dev/null disable=SC2154
. "$(dirname "$0")/common.sh"
if ! command -v git >/dev/null; then
    echo "skipped: git is not installed"
    exit 77
fi

# A hook that runs the tests must not lend them its own repository, nor the user their settings.
# shellcheck disable=SC2046
unset $(git rev-parse --local-env-vars)
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
mkdir upstream
for part in CMakeLists.txt LICENSE cli cmake include kernels src; do
    cp -R "$source/$part" upstream
done
git init -q upstream
git -C upstream add .
git -C upstream -c user.name=test -c user.email=test@localhost commit -qm kiln
git -C upstream tag tested

use_cmake -DKILN_URL="file://$work/upstream" -DKILN_MPI=OFF >log || { cat log; exit 1; }
test ! -e by-cmake/CPackConfig.cmake
