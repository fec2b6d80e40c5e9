import EdgeAttn
import PhotosUI
import SwiftUI

/// Picks or takes a photo, and hands it to the view for the bundle's task.
@MainActor
struct PhotoScreen: View {
    @StateObject private var workspace = Workspace()
    @State private var units = ComputeUnits.all
    @State private var picked: PhotosPickerItem?
    @State private var takingPhoto = false

    var body: some View {
        VStack(spacing: 12) {
            content.frame(maxWidth: .infinity, maxHeight: .infinity)
                .overlay { if workspace.busy { ProgressView().controlSize(.large) } }
            messages.font(.footnote)
            controls.disabled(workspace.busy)
        }
        .padding()
        .buttonStyle(.bordered)
        .task(id: units) { await workspace.load(units: units) }
        .task(id: picked) { await openPicked() }
        .fullScreenCover(isPresented: $takingPhoto) {
            Camera { image in
                takingPhoto = false
                guard let image else { return }
                Task { await workspace.perform { try await workspace.show(Photo(image)) } }
            }
            .ignoresSafeArea()
        }
    }

    @ViewBuilder private var content: some View {
        if let model = workspace.model {
            switch (model.manifest.model.task, workspace.shown) {
            case ("classification"?, let shown?):
                ClassifyView(workspace: workspace, model: model, shown: shown)
            case ("detection"?, let shown?):
                DetectView(workspace: workspace, model: model, shown: shown)
            case ("segmentation"?, let shown?):
                SegmentView(workspace: workspace, model: model, shown: shown)
            case ("inpainting"?, let shown?):
                EraseView(workspace: workspace, model: model, original: shown).id(shown.id)
            case ("classification"?, nil), ("detection"?, nil), ("segmentation"?, nil), ("inpainting"?, nil):
                Text("Choose a photo for \(model.manifest.model.name).")
            case (let task, _):
                Text("This app has no screen for \(task ?? "a model without a task"). Use Benchmark.")
            }
        } else {
            Color.clear
        }
    }

    @ViewBuilder private var messages: some View {
        if let failure = workspace.failure { Text(failure).foregroundColor(.red) }
        if let model = workspace.model {
            Text("\(model.units.title) · \(model.verified == true ? "verified" : "not verified")").foregroundColor(.secondary)
            ForEach(model.notes, id: \.self) { Text($0).foregroundColor(.orange) }
        }
    }

    private var controls: some View {
        VStack(spacing: 12) {
            HStack {
                PhotosPicker("Choose photo", selection: $picked, matching: .images, preferredItemEncoding: .current)
                if UIImagePickerController.isSourceTypeAvailable(.camera) {
                    Button("Take photo") { takingPhoto = true }
                }
            }
            Picker("Compute units", selection: $units) {
                ForEach(ComputeUnits.allCases, id: \.self) { Text($0.title).tag($0) }
            }
            .pickerStyle(.segmented)
        }
    }

    private func openPicked() async {
        guard let item = picked else { return }
        await workspace.perform {
            guard let data = try await item.loadTransferable(type: Data.self) else {
                throw EdgeAttnError("The photo could not be read.")
            }
            try await workspace.show(Photo(data: data))
        }
        // So that choosing the same photo again counts as a change.
        picked = nil
    }
}
