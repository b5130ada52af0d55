# Writes OUTPUT, a C source that holds the bytes of the compile server, PROGRAM.

file(READ ${PROGRAM} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "#include \"backend/cuda/exchange.h\"\n\nstatic const unsigned char bytes[] = {${bytes}};\n"
  "const kiln__span kiln__cuda_server = {(const char *)bytes, sizeof bytes};\n")
