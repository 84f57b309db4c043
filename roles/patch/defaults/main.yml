---
patch_updates: all
patch_packages: []
patch_trial_boot: true
patch_refresh: false
patch_reboot_timeout: 1200
