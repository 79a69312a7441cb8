idf_component_register(SRCS tag.c PRIV_REQUIRES esp_event esp_wifi nvs_flash)

if(NOT TAG_NAME)
    set(TAG_NAME tag01)
endif()
if(NOT TAG_CHANNEL)
    set(TAG_CHANNEL 1)
endif()
target_compile_definitions(${COMPONENT_LIB} PRIVATE TAG_NAME="${TAG_NAME}" TAG_CHANNEL=${TAG_CHANNEL})
