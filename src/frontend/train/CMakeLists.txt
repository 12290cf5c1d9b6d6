find_library(PDLB_XGBOOST_LIBRARY xgboost)
find_path(PDLB_XGBOOST_INCLUDES xgboost/c_api.h)
find_package(Eigen3 QUIET NO_MODULE)
if(NOT (PDLB_XGBOOST_LIBRARY AND PDLB_XGBOOST_INCLUDES AND Eigen3_FOUND))
    message(STATUS "Leaving out pdlb-train: it needs XGBoost and Eigen (libxgboost-dev, libeigen3-dev)")
    return()
endif()

pdlb_part(train
    SOURCES booster.cpp collect.cpp evaluation.cpp evaluation_report.cpp fit.cpp job_timer.cpp
            measurement.cpp plots.cpp rates.cpp selection.cpp statistics.cpp suites.cpp
    USES pdlb_predict pdlb_worker_client Eigen3::Eigen ${PDLB_XGBOOST_LIBRARY})
target_include_directories(pdlb_train SYSTEM PRIVATE ${PDLB_XGBOOST_INCLUDES})

pdlb_command(train USES pdlb_train)
add_dependencies(pdlb-train pdlb-worker)
