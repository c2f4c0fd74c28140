apiVersion: v2
name: cutis
description: The portal and the workers of Cutis, on your own PostgreSQL, Redis and S3 store.
version: 0.1.0
appVersion: 0.1.0
