---
reboot_all: false
reboot_timeout: 1200
