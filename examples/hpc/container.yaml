# Runs under Apptainer, as the job's user, with the home and working folders bound. A node fetches and converts the
# image once. `image` can also be oci-archive:PATH, or the path of a SIF file or a sandbox folder.
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: in-a-container}
spec:
  image: docker://busybox:1.37
  command: [sh, -c, 'echo "user $(id -u) in $APPTAINER_CONTAINER" > from-the-container.txt']
