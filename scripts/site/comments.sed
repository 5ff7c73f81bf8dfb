# Marks the headers' plain comments for Doxygen: one after code is about that code, and any other is
# about what follows. Those at the top are about the file.
1,/^#/b
/\/\/ (namespace|NOLINT)|^struct [[:alnum:]_]+;/b
s|^( *)/\* |\1/** |
s|^( *)//|\1///|
s|([;,[:alnum:]}] +)/\* |\1/**< |
s|([;,[:alnum:]}] +)// |\1///< |
