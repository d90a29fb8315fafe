apiVersion: v2
name: tidegate
description: An API gateway that serves the Gateway API and Ingress
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [gateway-api, ingress, rate-limiting]
