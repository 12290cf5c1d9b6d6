# pdlb_embed(TARGET FUNCTION ROOT files...): compiles files, named from ROOT, into TARGET. FUNCTION is a name in pdlb
# such as io::shipped_files; declare it in C++ as returning `std::span<const EmbeddedFile>` (support/embedded_file.hpp).
function(pdlb_embed target qualified_name root)
    string(REGEX MATCH "^(.+)::(.+)$" matched ${qualified_name})
    set(namespace ${CMAKE_MATCH_1})
    set(function ${CMAKE_MATCH_2})
    set(assembly "")
    set(declarations "")
    set(entries "")
    set(paths "")
    set(index 0)
    foreach(name ${ARGN})
        set(symbol pdlb_${function}_${index})
        # ccache cannot see through .incbin, so the content's hash must be part of the text.
        file(SHA256 ${root}/${name} hash)
        string(APPEND assembly "    \".balign 16\\n${symbol}:\\n.incbin \\\"${root}/${name}\\\"\\n${symbol}_end:\\n\"\n"
                               "    \".set ${symbol}_${hash}, 0\\n\"\n")
        string(APPEND declarations "extern \"C\" const char ${symbol}[], ${symbol}_end[];\n")
        string(APPEND entries "        {\"${name}\", {${symbol}, ${symbol}_end}},\n")
        list(APPEND paths ${root}/${name})
        math(EXPR index "${index} + 1")
    endforeach()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
    file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include <span>

#include "support/embedded_file.hpp"

__asm__(".pushsection .rodata\n"
@assembly@    ".popsection\n");

#pragma GCC visibility push(hidden)
@declarations@#pragma GCC visibility pop

namespace pdlb::@namespace@ {
std::span<const EmbeddedFile> @function@() {
    static const EmbeddedFile files[] = {
@entries@    };
    return files;
}
}  // namespace pdlb::@namespace@
]])
    target_sources(${target} PRIVATE ${output})
    set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
