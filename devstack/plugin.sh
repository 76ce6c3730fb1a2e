# shellcheck shell=bash
# DevStack sources this once for each phase.

# shellcheck source=devstack/lib/baremetal-ha
source "$BAREMETAL_HA_DIR/devstack/lib/baremetal-ha"

case "$1 ${2:-}" in
    "stack pre-install")
        check_baremetal_ha
        ;;
    "stack install")
        echo_summary "Installing baremetal-ha"
        install_baremetal_ha
        ;;
    "stack post-config")
        echo_summary "Configuring and starting baremetal-ha"
        create_baremetal_ha_accounts
        configure_baremetal_ha
        init_baremetal_ha
        # Before Nova starts: its ironic driver needs the API at once.
        start_baremetal_ha
        ;;
    "stack extra")
        if is_service_enabled bmha-rack; then
            echo_summary "Enrolling simulated servers"
            start_baremetal_ha_rack
            enroll_baremetal_ha_rack
        fi
        ;;
    "stack test-config")
        # Last, because nova-compute has started by now.
        if is_service_enabled bmha-monitor; then
            echo_summary "Starting the host's monitor"
            start_baremetal_ha_monitor
        fi
        ;;
    "unstack "*)
        stop_baremetal_ha
        ;;
    "clean "*)
        cleanup_baremetal_ha
        ;;
esac
