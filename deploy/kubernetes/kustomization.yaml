# Set the address and the image, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - coordinator.yaml
  - service.yaml
configMapGenerator:
  - name: fedvol
    literals:
      - ADDRESS=fedvol.example.org:443
images:
  - name: fedvol
    newName: registry.example.org/fedvol
    newTag: 0.3.0
