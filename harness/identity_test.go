package harness

import (
	"reflect"
	"testing"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
)

// mutateFields changes each exported scalar under v in turn, and calls visit with its path.
// Nil pointers and empty slices are populated, so that it reaches keys that default to unset.
func mutateFields(v reflect.Value, path string, visit func(path string)) {
	switch kind := v.Kind(); {
	case !v.CanSet():
		return
	case kind == reflect.Struct:
		for i := range v.NumField() {
			mutateFields(v.Field(i), path+"."+v.Type().Field(i).Name, visit)
		}
		return
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		visit(path)
		mutateFields(v.Index(0), path+"[0]", visit)
		return
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		visit(path)
		mutateFields(v.Elem(), path, visit)
		return
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("x")
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	case v.CanFloat():
		v.SetFloat(1)
	default:
		return
	}
	visit(path)
}

func TestEverySpecificationFieldChangesRunID(t *testing.T) {
	var job experiment.Job
	build := results.Build{Digest: "a"}
	seen := map[string]string{newJobHasher(build).identify(job): "the zero job"}
	visit := func(path string) {
		id := newJobHasher(build).identify(job)
		if previous, ok := seen[id]; ok || id == "" {
			t.Errorf("ID %q after changing %s, the same as after %s", id, path, previous)
		}
		seen[id] = path
	}
	for name, field := range map[string]any{
		"Spec": &job.Spec, "Remote": &job.Remote, "PeakP99": &job.PeakP99, "Runtime": &job.Runtime,
		"Protocol.Name": &job.Protocol.Name, "Build": &build.Version,
	} {
		mutateFields(reflect.ValueOf(field).Elem(), name, visit)
	}
	expected := newJobHasher(build).identify(job)
	job.Label, job.Study, job.Number, job.Timeline = "other", "other", 7, true
	if actual := newJobHasher(build).identify(job); actual != expected {
		t.Errorf("ID %s after relabelling, expected %s", actual, expected)
	}
}

func TestLiveRunIsReusedOnce(t *testing.T) {
	cache := runCache{"id": {{Run: &results.Run{RunDigest: "d"}}}}
	job := experiment.Job{Key: results.Key{Runtime: results.RuntimeLive}}
	_, first := cache.take("id", job, false)
	_, second := cache.take("id", job, false)
	if !first || second {
		t.Errorf("reused by the first job: %v, by the second: %v; expected only the first", first, second)
	}
}
