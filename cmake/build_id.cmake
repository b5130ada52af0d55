# Writes STEM.c, which holds a hash of the names and contents of the files of STEM.list.

file(STRINGS ${STEM}.list files)
string(REPLACE "\\;" ";" files "${files}")
foreach(file IN LISTS files)
  file(SHA256 ${ROOT}/${file} hash)
  string(APPEND hashes "${hash} ${file}\n")
endforeach()
string(SHA256 id "${hashes}")
string(SUBSTRING ${id} 0 32 id)
file(WRITE ${STEM}.c "#include \"base/embedded.h\"\n\nconst char kiln__build_id[] = \"${id}\";\n")
