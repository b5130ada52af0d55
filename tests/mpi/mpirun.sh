#!/bin/sh
# mpirun.sh MPIEXEC RANKS PROGRAM...: runs the ranks on this machine, over shared memory. It works as root, in a
# container, with fewer cores than ranks, and beside other runs.
set -eu
mpiexec=$1
ranks=$2
shift 2

# Runs that share a session folder race to make and remove it.
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR OMP_WAIT_POLICY=passive
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=127.0.0.0/8
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_btl_vader_backing_directory="$TMPDIR"
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
"$mpiexec" -n "$ranks" "$@"
