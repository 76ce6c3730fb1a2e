# A cluster on one machine. doc/how-to/cluster.md says what to put into .env, and what to run next.
name: baremetal-ha

x-member: &member
  build:
    context: .
    dockerfile: Containerfile
  environment:
    OS_DATABASE__CONNECTION: mysql+pymysql://baremetal:${DATABASE_PASSWORD:?Set it in .env}@database/baremetal_ha
    OS_DATABASE__ENCRYPTION_KEY_FILE: /site/keys
    OS_DEFAULT__TRANSPORT_URL: rabbit://baremetal:${BROKER_PASSWORD:?Set it in .env}@broker:5672/
    OS_DEFAULT__MASAKARI_API_LISTEN: 0.0.0.0
    OS_API__HOST_IP: 0.0.0.0
    OS_API__PUBLIC_ENDPOINT: https://${ADDRESS:?Set it in .env}:6385
  volumes:
    - site:/site
    - images:/var/lib/baremetal-ha-images:ro
  init: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    setup: {condition: service_completed_successfully}
    broker: {condition: service_healthy}

services:
  database:
    image: mariadb:11.4
    environment:
      MARIADB_RANDOM_ROOT_PASSWORD: "yes"
      MARIADB_DATABASE: baremetal_ha
      MARIADB_USER: baremetal
      MARIADB_PASSWORD: ${DATABASE_PASSWORD}
    volumes:
      - database:/var/lib/mysql
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 5s
      retries: 60
    restart: unless-stopped

  broker:
    image: rabbitmq:4
    environment:
      RABBITMQ_DEFAULT_USER: baremetal
      RABBITMQ_DEFAULT_PASS: ${BROKER_PASSWORD}
    healthcheck:
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, -q, check_port_connectivity]
      interval: 10s
      retries: 30
    restart: unless-stopped

  # The certificate, the first admin, the schema and the key. It keeps what is there already.
  setup:
    <<: *member
    command:
      - sh
      - -ec
      - |
        baremetal-ha setup --root /site --address ${ADDRESS} --yes
        baremetal-ha db upgrade
        test -e /site/keys || baremetal-ha db key add
    restart: "no"
    depends_on:
      database: {condition: service_healthy}

  api:
    <<: *member
    command: baremetal-ha api --config-file /etc/baremetal-ha/baremetal-ha.conf
    ports:
      - ${ADDRESS}:6385:6385
      - ${ADDRESS}:6386:6386
      - ${ADDRESS}:15868:15868

  conductor:
    <<: *member
    command: baremetal-ha conductor --config-file /etc/baremetal-ha/baremetal-ha.conf
    deploy: {replicas: 2}

  engine:
    <<: *member
    command: baremetal-ha engine --config-file /etc/baremetal-ha/baremetal-ha.conf
    deploy: {replicas: 2}

  # Only on request. Installing a Debian system needs root, and mounts.
  ramdisk:
    <<: *member
    profiles: [tools]
    command: baremetal-ha ramdisk build
    user: root
    privileged: true
    cap_drop: []
    volumes:
      - site:/site:ro
      - images:/var/lib/baremetal-ha-images
    restart: "no"

volumes:
  database:
  images:
  site:
