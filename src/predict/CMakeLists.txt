pdlb_part(predict
    SOURCES correction.cpp device_history.cpp device_record.cpp features.cpp history.cpp job_work.cpp model.cpp
            model_file.cpp predictor.cpp probes.cpp regressor.cpp run_log.cpp terms.cpp
    USES pdlb_tuning SQLite::SQLite3)
pdlb_embed(pdlb_predict predict::shipped_models ${PROJECT_SOURCE_DIR}/models default.model)
pdlb_embed(pdlb_predict predict::probe_sources ${CMAKE_CURRENT_SOURCE_DIR} probes.cl)
