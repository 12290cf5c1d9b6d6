pdlb_part(analysis
    SOURCES analysis.cpp analysis_json.cpp batch.cpp features_process.cpp launch_work.cpp
    USES pdlb_job nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
