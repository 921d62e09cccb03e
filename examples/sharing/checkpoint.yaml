# Adds up the squares of 1 to 100, slowly. When it is preempted it gets SIGUSR1, saves how far it has got and
# exits; the next attempt goes on from there. However often that happens, the answer is 338350.
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: sum-of-squares}
spec:
  tier: scavenger
  resources: {cpus: 32}
  # Each attempt goes on from the one before, and so does its output.
  openMode: Append
  signal: {name: USR1, before: 60s}
  command:
    - python3
    - -uc
    - |
      import json, os, pathlib, signal, sys, time

      # Blocked, the signal waits until the loop is at a point where its state is whole.
      signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
      saved = pathlib.Path(f"checkpoint-{os.environ['SLURM_JOB_ID']}.json")
      done, total = json.loads(saved.read_text()) if saved.exists() else (0, 0)
      print(f"attempt {os.environ['GIVEWAY_ATTEMPT']} goes on from {done}")

      while done < 100:
          time.sleep(0.07)
          done += 1
          total += done * done
          if signal.SIGUSR1 in signal.sigpending():
              # Renaming is atomic, so a SIGKILL cannot leave half a checkpoint.
              draft = saved.with_suffix(".new")
              draft.write_text(json.dumps([done, total]))
              draft.rename(saved)
              sys.exit(f"saved at {done}")

      saved.unlink(missing_ok=True)
      print(f"the answer is {total}")
