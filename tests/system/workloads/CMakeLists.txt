pdlb_test(workloads SOURCES references.cpp workloads_test.cpp USES pdlb_jobfile pdlb_runtime RUNS pdlb-features)
pdlb_test(job_sets SOURCES job_sets_test.cpp USES pdlb_jobfile)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
    set(generator ${PROJECT_SOURCE_DIR}/models/training)
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/training/generated.json)
    file(GLOB_RECURSE generator_files CONFIGURE_DEPENDS ${generator}/*.py)
    add_custom_command(OUTPUT ${generated} DEPENDS ${generator_files}
        COMMAND Python3::Interpreter -B ${generator}/generate.py ${CMAKE_CURRENT_BINARY_DIR}/training)
    target_sources(job_sets_test PRIVATE ${generated})
    target_compile_definitions(job_sets_test PRIVATE PDLB_TRAINING_JOBS="${generated}")
endif()
