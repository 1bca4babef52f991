package report_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results/report"
)

const escapingExperiment = `
name: "<script>document.title = 'ran'</script>"
protocols: [{name: "<b>x</b>", use: raft}, {name: "=1+1", use: curp}, {name: "a_b%", use: twophase}]
repeats: 2
warmup: 10ms
duration: 100ms
sweep: {workload.conflict: [0%, 50%]}
`

func writeReport(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	e, err := experiment.Parse(escapingExperiment, cli.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	set, err := harness.Store(t.Context(), dir, e, harness.Manifest(e, 1, 1), harness.Options{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := report.Write(dir, set); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestUserTextIsEscaped(t *testing.T) {
	dir := writeReport(t)
	for pattern, expectedTexts := range map[string][]string{
		"runs.csv":             {"\n<b>x</b>,", "\n'=1+1,", "\na_b%,"},
		"figures/*-p50_ms.svg": {"&lt;b&gt;x&lt;/b&gt;", "=1+1", "a_b%"},
		"tables/*.tex":         {`\textless{}b\textgreater{}x`, "=1+1", `a\_b\%`},
		"tables/*.md":          {"&lt;b&gt;x", `a\_b%`},
	} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		content, err := os.ReadFile(append(paths, pattern)[0])
		for _, expected := range expectedTexts {
			if !strings.Contains(string(content), expected) {
				t.Errorf("%s lacks %s: %v", pattern, expected, err)
			}
		}
	}
}

func TestPageInBrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	page := "file://" + filepath.Join(writeReport(t), "report.html")
	for _, width := range []int64{1280, 375} {
		type view struct {
			Title, Findings                  string
			Markup, Images, Broken, Overflow int
		}
		if err := chromedp.Do(ctx, chromedp.EmulateViewport(width, 800), chromedp.Navigate(page)); err != nil {
			t.Fatal(err)
		}
		seen, err := chromedp.Run(ctx, chromedp.Evaluate[view](`(() => {
			document.querySelectorAll('details').forEach(d => d.open = true)
			return {
				Title: document.title, Findings: document.querySelector('#findings').innerText,
				Markup: document.querySelectorAll('b, script').length,
				Images: document.images.length, Broken: [...document.images].filter(i => !i.naturalWidth).length,
				Overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
			}
		})()`))
		if err != nil || !strings.HasPrefix(seen.Title, "<script>") || !strings.Contains(seen.Findings, "<b>x</b>") ||
			seen.Markup > 0 || seen.Images < 10 || seen.Broken > 0 || seen.Overflow > 0 {
			t.Errorf("at %d pixels: %+v: %v", width, seen, err)
		}
	}
}
