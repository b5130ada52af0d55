# The installed package: the targets kiln::kiln, kiln::kiln_static and kiln::command, and kiln_embed().

include("${CMAKE_CURRENT_LIST_DIR}/kilnTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kilnEmbed.cmake")
