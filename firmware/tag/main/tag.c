// An ESP32 that answers FTM from the moment that it has power. docs/kit.md says how to flash it.

#include "esp_event.h"
#include "esp_random.h"
#include "esp_wifi.h"
#include "nvs_flash.h"

#define PASSWORD_LETTERS 32

_Static_assert(sizeof(TAG_NAME) - 1 <= 32, "TAG_NAME is an SSID, which has at most 32 characters");

void app_main(void)
{
    // The radio keeps its calibration here. Other firmware may have left it in another format.
    if (nvs_flash_init() != ESP_OK) {
        ESP_ERROR_CHECK(nvs_flash_erase());
        ESP_ERROR_CHECK(nvs_flash_init());
    }
    ESP_ERROR_CHECK(esp_event_loop_create_default());

    wifi_init_config_t driver = WIFI_INIT_CONFIG_DEFAULT();
    ESP_ERROR_CHECK(esp_wifi_init(&driver));
    ESP_ERROR_CHECK(esp_wifi_set_storage(WIFI_STORAGE_RAM));

    wifi_config_t tag = {
        .ap = {
            .ssid = TAG_NAME,
            .ssid_len = sizeof(TAG_NAME) - 1,
            .channel = TAG_CHANNEL,
            .authmode = WIFI_AUTH_WPA2_PSK,
            .max_connection = 1,
            .ftm_responder = true,
        },
    };
    // Ranging needs no connection, so nobody needs to know the password.
    for (int i = 0; i < PASSWORD_LETTERS; i++) {
        tag.ap.password[i] = 'a' + esp_random() % 26;
    }
    ESP_ERROR_CHECK(esp_wifi_set_mode(WIFI_MODE_AP));
    ESP_ERROR_CHECK(esp_wifi_set_config(WIFI_IF_AP, &tag));
    ESP_ERROR_CHECK(esp_wifi_set_bandwidth(WIFI_IF_AP, WIFI_BW20));  // Espressif finds 40 MHz less accurate.
    ESP_ERROR_CHECK(esp_wifi_start());
}
