pdlb_part(jobfile
    SOURCES buffer_opener.cpp command_definition.cpp command_lines.cpp command_words.cpp file_command.cpp
            definition.cpp delivery.cpp document.cpp encoding.cpp entry_links.cpp expression.cpp
            expression_parser.cpp file_job.cpp fingerprint.cpp glob.cpp instance.cpp job_file.cpp job_loader.cpp
            job_maker.cpp job_reader.cpp job_stream.cpp json_value.cpp names.cpp path_claims.cpp read_buffer.cpp
            read_split.cpp read_table.cpp steps.cpp text_template.cpp variants.cpp
    USES pdlb_formats nlohmann_json::nlohmann_json)

set(kernels ${PROJECT_SOURCE_DIR}/kernels)
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS RELATIVE ${kernels} ${kernels}/*)
pdlb_embed(pdlb_jobfile io::shipped_files ${kernels} ${shipped})
