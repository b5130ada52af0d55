# Writes STEM.c, which holds each file of STEM.list as a C string, sorted by path.

file(STRINGS ${STEM}.list files)
string(REPLACE "\\;" ";" files "${files}")
list(SORT files)
set(code "#include \"base/embedded.h\"\n\n#define FILE_OF(path, text) {path, text, sizeof text - 1}\n\n")
string(APPEND code "const kiln__embedded kiln__embedded_files[] = {\n")
foreach(file IN LISTS files)
  file(READ ${ROOT}/${file} text)
  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "\"" "\\\"" text "${text}")
  string(REPLACE "?" "\\?" text "${text}") # trigraphs
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  string(REGEX REPLACE "^kernels/" "" path ${file})
  string(APPEND code "FILE_OF(\"${path}\",\n\"${text}\"),\n")
endforeach()
list(LENGTH files count)
file(WRITE ${STEM}.c "${code}};\nconst size_t kiln__embedded_count = ${count};\n")
