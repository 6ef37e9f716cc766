# Script behind tpagent_embed().
foreach(file ${FILES})
  file(READ ${file} part HEX)
  string(APPEND hex "${part}")
endforeach()
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE ${OUTPUT} "#include <stddef.h>\nconst unsigned char ${SYMBOL}[] = {${bytes}0};\n"
                     "const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
